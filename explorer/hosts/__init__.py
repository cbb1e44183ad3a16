"""One viewer in Jupyter, Panel and an HTML file. Only these modules import a UI package."""
