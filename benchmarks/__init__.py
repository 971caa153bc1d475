"""Each figure is measured beside its baseline, in one run. No real model takes part."""
