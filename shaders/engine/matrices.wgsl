// A load or store at a constant place in a whole array needs no check of its bounds, which would
// cost registers. So where subgroups differ, each picks an array, not a place.
enable f16;
enable subgroups;
enable chromium_experimental_subgroup_matrix;
diagnostic(off, chromium.subgroup_matrix_uniformity);

alias Left = subgroup_matrix_left<${component}, ${edge}, ${edge}>;
alias Right = subgroup_matrix_right<${component}, ${edge}, ${edge}>;
alias Sums = subgroup_matrix_result<f32, ${edge}, ${edge}>;
