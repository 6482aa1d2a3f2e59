"""The usual spellings of a missing value."""

MISSING_LABELS = (
    *("NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "n.a", "#N/A", "#NA", "<NA>", "#NV", "#NULL!"),
    *("NaN", "nan", "NAN", "NaT", "NULL", "null", "Null", "(null)", "\\N", ".", "?", "-", "--", "---", "–", "—"),
)
"""These are matched with their letter case, since Na is sodium and Nan is a name."""

MISSING_NUMBERS = frozenset(
    {"", "none", "nil", "missing", "-nan", "..", "...", "…", "#n/a n/a", "n. a.", "k.a."}
    | {word.lower() for word in MISSING_LABELS}
)

LEFT_OUT = "left_out"
"""The role that marks a file's lines which are not data, such as a total, so that no condition counts them."""
