# A row for each feature, measured on the development rows.
# Columns: feature, label_auc, leak_auc, label_pinned_share, group_auc, missing_gap, personal
# leak_auc is label_auc, or that of the two or three features that a model of them all rests on.
name: features
expectations:
  - meta: {gate: leak}
    description: No feature gives the label away, alone or with others.
    type: expect_column_values_to_be_between
    kwargs: {column: leak_auc, max_value: 0.95}
    severity: critical

  - meta: {gate: strong_feature}
    description: No feature alone predicts the label suspiciously well.
    type: expect_column_values_to_be_between
    kwargs: {column: label_auc, max_value: 0.8}
    severity: warning

  - meta: {gate: partial_leak}
    description: No feature alone gives part of the label away.
    type: expect_column_values_to_be_between
    kwargs: {column: label_pinned_share, max_value: 0.2}
    severity: warning

  - meta: {gate: proxy}
    description: No feature alone stands in for the group.
    type: expect_column_values_to_be_between
    kwargs: {column: group_auc, max_value: 0.8}
    severity: warning

  - meta: {gate: missing_by_group}
    description: Values are missing about as often in every group.
    type: expect_column_values_to_be_between
    kwargs: {column: missing_gap, max_value: 0.1}
    severity: warning

  - meta: {gate: personal_feature}
    description: No quantity among the features is named for a protected trait.
    type: expect_column_values_to_be_between
    kwargs: {column: personal, max_value: 0}
    severity: warning
