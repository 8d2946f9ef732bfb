"""Lets record.py start a program's imports early, and its GPU work only when its turn has come."""

import os
import time
from pathlib import Path


def wait():
    if name := os.environ.get("TURN_FILE"):
        marker = Path(name)
        marker.touch()
        while marker.exists():
            time.sleep(0.02)
