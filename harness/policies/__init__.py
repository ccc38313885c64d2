"""What a trained learner can become: a live agent, sentences, or exported code."""
