"""MDAT's accuracy in percent, cited from Tables 1, 2 and 6 of Wu (2024)."""

PAPER = {
    "amazon": {
        "books": 84.33, "dvd": 86.07, "electronics": 88.74, "kitchen": 90.56, "average": 87.43,
    },
    "fdu": {
        "books": 88.1, "electronics": 88.8, "dvd": 91.0, "kitchen_housewares": 92.1,
        "apparel": 90.3, "camera_photo": 92.2, "health_personal_care": 89.8, "music": 87.5,
        "toys_games": 91.4, "video": 90.7, "baby": 90.0, "magazines": 94.2, "software": 91.3,
        "sports_outdoors": 89.7, "imdb": 89.4, "MR": 77.0, "average": 89.6,
    },
    "msuda": {
        "books": 80.76, "dvd": 83.41, "electronics": 85.27, "kitchen": 86.98, "average": 84.11,
    },
}  # fmt: skip
