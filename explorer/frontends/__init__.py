"""What people bring, into a module. Only `live` imports TVM."""
