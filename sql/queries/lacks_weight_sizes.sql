-- Whether the program needs a .ptd that was not given, and does not say how large that is.

SELECT EXISTS (SELECT 1 FROM et_file_parts WHERE is_missing AND external_bytes IS NULL) AS lacks_weight_sizes;
