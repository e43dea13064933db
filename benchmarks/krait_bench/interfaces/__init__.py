"""Each feature through each interface, with the first call and later calls apart."""
