title: CRSP to Compustat link
link:
  signature: [gvkey, linkdt]
  columns:
    permno: [lpermno, permno]
    start: [linkdt]
    end: [linkenddt]
  keep: {linktype: [LU, LC], linkprim: [P, C]}
  missing: {start: b, end: "e|9999.*"}  # an open end
