import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # As the worker does, for the engine that runs here.
