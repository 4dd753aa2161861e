pytest_plugins = ["kit.fixtures"]
