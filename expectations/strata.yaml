# With --within, a row for each group in each stratum. A person counts as one row.
# Columns: stratum, grouping, group, rows, measurable_rows
name: strata
expectations:
  - meta: {gate: stratum_groups}
    description: Every stratum has every group, with the labels that the limits need.
    type: expect_column_values_to_be_between
    kwargs: {column: measurable_rows, min_value: 1}
    severity: critical
