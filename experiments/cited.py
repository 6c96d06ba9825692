"""Other people's figures, as printed in Tables 1, 2 and 5 to 8 of Wu (2024).

Amazon's are for books, dvd, electronics and kitchen, then the average; FDU-MTL's are averages.
Three averages are not the mean of their entries: source-only's, MDAN's and l1's.
"""

CITED: dict[str, dict[str, tuple[float, ...]]] = {
    "amazon": {
        "CMSC-LS": (82.10, 82.40, 86.12, 87.56, 84.55),
        "CMSC-SVM": (82.26, 83.48, 86.76, 88.20, 85.18),
        "CMSC-Log": (81.81, 83.73, 86.67, 88.23, 85.11),
        "DACL": (83.45, 85.50, 87.40, 90.00, 86.59),
        "MBF": (84.58, 85.78, 89.04, 91.45, 87.71),
        "CRAL": (85.26, 85.83, 89.32, 91.60, 88.00),
    },
    "msuda": {"DACL": (80.22, 82.96, 84.90, 86.75, 83.71)},
    "fdu": {
        "MT-CNN": (84.5,), "MT-DNN": (84.3,), "ASP-MTL": (86.1,), "MAN-L2": (88.2,),
        "DACL": (89.1,), "MBF": (90.1,), "CRAL": (90.2,),
    },
}  # fmt: skip

# The averages of the methods that we also run, under our names for them.
PUBLISHED = {
    "amazon": {"man-nll": 85.66, "man-l2": 85.55, "mdat": 87.43, "mdat-l1": 85.86},
    "msuda": {
        "source-only": 80.46, "msda": 80.46, "dann": 82.01, "mdan": 82.72,
        "man-nll": 82.67, "man-l2": 82.24, "mdat": 84.11,
    },
    "fdu": {"man-nll": 88.4, "mdat": 89.6},
}  # fmt: skip
