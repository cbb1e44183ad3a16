"""One file for each device, beside what only that device needs."""
