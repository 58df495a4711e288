-- The names of the methods.

SELECT method FROM et_methods;
