"""How much a page may ask for. Anything more is refused before work starts."""

MAX_UPLOAD_BYTES = 20_000_000
MAX_REQUEST_BYTES = 200_000
MAX_UPLOADS = 8  # that are kept; the oldest makes way
MAX_FILE_BYTES = 200_000_000  # of the table that the lab is started with
MAX_CELLS = 20_000_000  # of a table: rows times columns
MAX_STEPS = 100_000
MAX_RUNS = 6
MAX_POINTS = 200
MAX_START = 2000  # parameters of a starting point that travels in an address
MAX_LAYERS = 4
MAX_UNITS = 256  # in a layer
MAX_GRID = 201  # points along a landscape's side
