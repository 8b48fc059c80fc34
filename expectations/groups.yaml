# A row for each group. A person counts as one row, however many they have.
# Columns: grouping, group, rows, effective_rows, share, favourable_rows, unfavourable_rows,
#   label_rate, sealed_rows, smaller_side_rows, needed_cell_rows
name: groups
expectations:
  - meta: {gate: group_size}
    description: Every group is large enough to measure.
    type: expect_column_values_to_be_between
    kwargs: {column: rows, min_value: 30}
    severity: critical

  - meta: {gate: group_weights}
    description: No group's weight lies on a few of its rows.
    type: expect_column_values_to_be_between
    kwargs: {column: effective_rows, min_value: 30}
    severity: warning

  - meta: {gate: group_sides}
    description: Every group is among both the rows that train and those that test.
    type: expect_column_values_to_be_between
    kwargs: {column: smaller_side_rows, min_value: 3}
    severity: critical

  - meta: {gate: label_cells}
    description: Every group has the labels that the limits need.
    type: expect_column_values_to_be_between
    kwargs: {column: needed_cell_rows, min_value: 1}
    severity: critical

  - meta: {gate: group_share}
    description: No group is a small share of the rows.
    type: expect_column_values_to_be_between
    kwargs: {column: share, min_value: 0.05}
    severity: warning
