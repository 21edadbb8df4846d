import threading

class Planner:
    cancelled: threading.Event | None
