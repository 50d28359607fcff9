"""What people see: the report, pictures, the terminal, and RViz's and PlotJuggler's views."""
