"""The methods that the studies compare with MDAT."""
