# One row, for the whole table.
# Columns: rows, sealed_rows, features, rarer_label_rows, duplicate_share
name: table
expectations:
  - meta: {gate: label_rows}
    description: Both labels have enough rows to learn from.
    type: expect_column_values_to_be_between
    kwargs: {column: rarer_label_rows, min_value: 10}
    severity: critical

  - meta: {gate: duplicates}
    description: Few rows are copies of others.
    type: expect_column_values_to_be_between
    kwargs: {column: duplicate_share, max_value: 0.01}
    severity: warning
