"""The adhesion pipeline: from wheel speeds and torque to a status.

Each estimator is a dataclass whose fields are its whole state, and whose `version` names that set of
fields in event recordings. It holds no signal: its inputs are the arguments of its methods.
"""
