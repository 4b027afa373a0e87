"""What the terms of a report mean. A page explains each where it first appears."""

GLOSSARY = {
    r"accuracy": "Accuracy is the share of rows that get the right answer.",
    r"baseline": "The baseline is the accuracy of always answering the commonest class.",
    r"\bAUC\b": (
        "AUC is the chance that a row of the rare class is ranked above one of the other: 0.5 is "
        "guessing, and 1 is perfect."
    ),
    r"^answered": "A row is not answered if the model is too unsure of it.",
    r"^cost": "The cost adds up the class weights of the rows that are missed.",
    r"R²": "R² is the share of the variation that is explained: 0 for the mean, and 1 at best.",
    r"RMS error|root mean squared": (
        "The root mean squared (RMS) error is a typical miss, with large ones counting more."
    ),
    r"mean absolute error": "The mean absolute error is the average miss.",
    r"^coverage": "Coverage is the share of true values that fall within their predicted range.",
    r"^neighbours|\b(?-i:k) =": "Neighbours are the k most similar rows, which decide an answer.",
    r"cross-validation": (
        "Cross-validation splits the rows into folds, and predicts each fold with a model that has "
        "learnt from the others alone."
    ),
    r"leave-one": "Leave-one-out predicts each row from all the others.",
    r"euclidean distance": "Euclidean distance is the straight line between two rows' numbers.",
    r"cosine distance": "Cosine distance compares two rows' directions, whatever their sizes.",
    r"(hvdm|heom|gower) distance": (
        "This distance adds up the differences in numbers and in categories, on a common scale."
    ),
    r"^precision": "Precision is the share of the rows given a class that truly have it.",
    r"^recall|worst recall": "Recall is the share of a class's rows that are found.",
    r"^confusion": "A confusion matrix counts the rows of each true class by the answer they got.",
    r"kappa": "Kappa is accuracy corrected for chance: 0 is guessing, and 1 is perfect.",
    r"decision regions": "A region's colour is the class that a new row there would get.",
    r"principal component": (
        "Principal components are the blends of columns that spread the rows out most."
    ),
    r"silhouette": "The silhouette says how well clusters are separated, from −1 to 1.",
    r"inertia": "Inertia adds up the squared distances from the rows to their clusters' centres.",
    r"adjusted Rand": "The adjusted Rand index is 1 if clusters match classes, and 0 by chance.",
}
