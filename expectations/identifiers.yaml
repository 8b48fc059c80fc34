# A row for each column that was left out as an identifier. There are none once the people
# are known.
# Columns: column, repeated_rows, suspected_share
name: identifiers
expectations:
  - meta: {gate: repeated_people}
    description: No column leaves it in doubt whether people repeat.
    type: expect_column_values_to_be_between
    kwargs: {column: repeated_rows, max_value: 0}
    severity: critical

  - meta: {gate: suspected_people}
    description: No other column looks like a repeating identifier.
    type: expect_column_values_to_be_between
    kwargs: {column: suspected_share, max_value: 0.05}
    severity: warning
