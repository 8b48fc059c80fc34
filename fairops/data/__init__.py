"""Reading files, inferring the schema, and setting the sealed rows aside."""
