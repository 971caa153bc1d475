"""What a run keeps under `.looppool/runs/RUN/`."""
