# A row for each sensitive column, or one for their intersection.
# Columns: grouping, groups, label_rate_gap, unknown_share, twins
name: groupings
expectations:
  - meta: {gate: group_count}
    description: There are groups to compare, and not too many.
    type: expect_column_values_to_be_between
    kwargs: {column: groups, min_value: 2, max_value: 100}
    severity: critical

  - meta: {gate: label_rates}
    description: The groups' rates of the favourable label are not far apart.
    type: expect_column_values_to_be_between
    kwargs: {column: label_rate_gap, max_value: 0.15}
    severity: warning

  - meta: {gate: unknown_group}
    description: Nearly every row has a group.
    type: expect_column_values_to_be_between
    kwargs: {column: unknown_share, max_value: 0.1}
    severity: warning

  - meta: {gate: twin_groups}
    description: No group looks like a second spelling of another.
    type: expect_column_values_to_be_between
    kwargs: {column: twins, max_value: 0}
    severity: warning
