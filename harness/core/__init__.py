"""What runs are made of: a plan, a rollout of the compiled loop, a policy and a report."""
