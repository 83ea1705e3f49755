# Fitted constants, a front of loss and size, and no poles. The values are in primitives/settings.py.
defaults:
  - /schema/gp/default@_here_
