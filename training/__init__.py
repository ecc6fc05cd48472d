"""Makes the small models that ship in `deck/modules`, from the model-labelled texts here."""
