"""One colour for each method, in the report, the front's figure and the MLflow UI."""

# Dark enough for white paper, and apart for the common kinds of colour blindness.
METHOD_COLOURS = {
    "baseline": "#4d5562",
    "plugin": "#c2570a",
    "reductions": "#00866a",
    "adversarial": "#a8508a",
    "decoupled": "#967000",
    "covariance": "#2b83c6",
}
INK = "#1c2430"


def method_colour(method: str) -> str:
    """A method's colour. An average of several methods' trials has none, and is drawn in ink."""
    return METHOD_COLOURS.get(method, INK)
