# The development rows, under your own columns' names. For example:
#
# expectations:
#   - meta: {gate: adults_only}
#     type: expect_column_values_to_be_between
#     kwargs: {column: age, min_value: 18}
#     severity: critical
name: rows
expectations: []
