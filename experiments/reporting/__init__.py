"""What every report is made with: one page layout, one table format, one figure style."""
