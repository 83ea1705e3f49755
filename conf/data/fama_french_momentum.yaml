title: Fama-French momentum
market:
  signature: [[mom, umd, wml]]
  columns:
    momentum: [mom, umd, wml]
  missing_numbers: [-99.99, -999]
