# Milev's section 5 to the letter. The values are in primitives/settings.py.
defaults:
  - /schema/gp/paper@_here_
