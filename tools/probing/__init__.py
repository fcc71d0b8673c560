"""The parts of probe_engine.py."""
