def lack_of_memory(*a):
    return ""
