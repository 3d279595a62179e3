"""What a project or a recipe says about itself: its dependencies, its tests and its models."""
