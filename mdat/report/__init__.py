"""What people read about a model: report.html, and the rows whose labels look wrong."""
