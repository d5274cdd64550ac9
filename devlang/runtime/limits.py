"""The stated limits of a run."""

MOST_OBJECTS = 10_000_000  # the default; `max_population` changes it
MOST_RECORDS = 10_000_000
MOST_STOPS = 1_000_000_000
MOST_SITES = 100_000_000
MOST_PAIRS = 200_000_000
MOST_MESH_POINTS = 30_000_000
MOST_HISTORY = 100_000_000  # past values, where events cut everyone's steps short

# An object this little beyond `within`, relatively, is still within it.
WITHIN_TOLERANCE = 1e-12
