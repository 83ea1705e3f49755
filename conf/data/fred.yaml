title: FRED
market:
  signature: [observation_date]
  columns:
    date: [observation_date]
