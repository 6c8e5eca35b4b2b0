"""One look for every figure and page, in light and in dark.

A figure names only colours that read well on both papers. All else comes from the template, so
changing theme means changing the template alone.
"""

from typing import Any

from downslope.errors import unknown

# Okabe and Ito's hues, which stay apart under every common colour blindness, at middle lightness.
SERIES = ("#e0601f", "#2f83d6", "#0f9f78", "#c767a8", "#d9a206", "#58b7e8", "#8a7bd8", "#8b93a1")
ORANGE, BLUE, GREEN, PINK, AMBER, SKY, VIOLET, GREY = SERIES
CLEAR = "rgba(0,0,0,0)"
FONT = "Inter, -apple-system, BlinkMacSystemFont, 'Segoe UI', Roboto, Arial, sans-serif"

PALETTES = {
    "light": {
        "paper": "#f7f6f2",
        "card": "#ffffff",
        "ink": "#1c2430",
        "muted": "#5b6574",
        "line": "#e5e4df",
        "accent": "#1a62ab",
        "good": "#08765a",
        "fair": "#8a6100",
        "bad": "#b8410a",
        "valley": "#6fa8c7",
        "slope": "#c4dde6",
        "summit": "#fbfaf5",
        "contour": "rgba(38,84,115,0.24)",
    },
    "dark": {
        "paper": "#11151c",
        "card": "#191f29",
        "ink": "#e7eaf0",
        "muted": "#9ba5b5",
        "line": "#2b3340",
        "accent": "#7db8f2",
        "good": "#4fd1a8",
        "fair": "#ecc14d",
        "bad": "#ff9662",
        "valley": "#3d7191",
        "slope": "#23405a",
        "summit": "#151a23",
        "contour": "rgba(170,210,235,0.2)",
    },
}


def series_colour(index: int) -> str:
    return SERIES[index % len(SERIES)]


def faded(colour: str, opacity: float) -> str:
    """A `#rrggbb` colour that lets the paper through."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def template(theme: str) -> dict[str, Any]:
    """The Plotly template for "light" or "dark"."""
    if theme not in PALETTES:
        raise unknown("theme", theme, PALETTES)
    palette = PALETTES[theme]
    card, ink, muted, line = (palette[name] for name in ("card", "ink", "muted", "line"))
    heights = [[0, palette["valley"]], [0.45, palette["slope"]], [1, palette["summit"]]]
    lines = {
        "gridcolor": line,
        "linecolor": line,
        "zeroline": False,
        "ticks": "",
        "exponentformat": "e",
        "minexponent": 4,
    }
    axis = lines | {"automargin": True, "title": {"standoff": 8}, "ticklabelstandoff": 4}
    wall = lines | {"showbackground": False, "showspikes": False, "tickfont": {"size": 10}}
    layout = {
        "font": {"family": FONT, "size": 12, "color": muted},
        "paper_bgcolor": card,
        "plot_bgcolor": card,
        "colorway": SERIES,
        "margin": {"l": 52, "r": 14, "t": 12, "b": 42},
        "xaxis": axis,
        "yaxis": axis,
        "scene": {"xaxis": wall, "yaxis": wall, "zaxis": wall},
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.01,
            "yanchor": "bottom",
            "bgcolor": CLEAR,
            "font": {"size": 11},
        },
        "hoverlabel": {"bgcolor": card, "bordercolor": muted, "font": {"color": ink}},
        "modebar": {"bgcolor": CLEAR, "color": muted, "activecolor": ink},
        "annotationdefaults": {"showarrow": False, "font": {"size": 11}},
    }
    traces = {
        "contour": [{"colorscale": heights, "line": {"color": palette["contour"], "width": 0.8}}],
        "surface": [{"colorscale": heights, "contours": {"z": {"color": palette["valley"]}}}],
        "heatmap": [
            {"colorscale": [[0, card], [1, palette["valley"]]], "textfont": {"color": ink}}
        ],
        "scatter": [{"marker": {"line": {"color": card}}}],
    }
    return {"layout": layout, "data": traces}


def css_variables() -> str:
    """The same colours for a page. They follow its `color-scheme`."""
    light, dark = PALETTES.values()
    colours = [f"--{name}: light-dark({light[name]}, {dark[name]});" for name in light]
    series = [f"--series-{index}: {colour};" for index, colour in enumerate(SERIES)]
    return f":root {{ {' '.join(colours + series)} --font: {FONT}; }}"
