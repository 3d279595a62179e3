"""What makes a step cheaper, or its result reusable. An isolated run shares only bytecode."""
