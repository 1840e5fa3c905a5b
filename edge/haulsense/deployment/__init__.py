"""Bundle deployment to gateways over ssh."""
