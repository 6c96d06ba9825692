from experiments.pages import main

main()
