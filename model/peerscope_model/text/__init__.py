"""Text features: passages for the text model, TF-IDF, topics, and the similarity between texts."""
