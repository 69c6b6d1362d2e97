"""The library's advice, which names Python's functions and arguments, as options."""

AS_OPTIONS = {
    "tbn.limits(seconds=math.inf)": "--time-limit inf",
    "try find_gates": "try infer --find-gates",
    "with loopy_posterior": "with infer --loopy",
    "allow more memory": "allow more --memory",
    "Raise memory=": "Raise --memory",
    "damping= takes": "--damping takes",
    "significance= takes": "--significance takes",
    "tolerance= takes": "--tolerance takes",
    "counted=False or counted=True": "--no-counted or --counted",
    'around="NAME"': "--around NAME",
    "with ignore= in encode or read_rows": "with --ignore",
    "out with ignore=.": "out with --ignore.",
    "with separator=.": "with --separator.",
    "pass bins=.": "pass --bins.",
    "name it in bins=": "name it in --bins",
    "bins= takes": "--bins takes",
    "bins= names": "--bins names",
    "With folds=": "With --folds",
    "Use learn_network().": "Use --method search.",
    "set prior=,": "set --prior,",
    "Drop it if it is an id": "Leave it out with --ignore",
    'as in read(path, encoding="cp1252")': "as in tensorbn convert OLD NEW --encoding cp1252",
}
"""A test fails if the library no longer says one of these."""


def with_options(message: str) -> str:
    for advice, option in AS_OPTIONS.items():
        message = message.replace(advice, option)
    return message
