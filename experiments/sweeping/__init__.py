"""What erclab adds to Hydra's multirun: a ledger of the cells, progress, and shares of cores."""
