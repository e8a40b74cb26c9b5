"""Train the face AlexNet and VGG16, which were never published."""
