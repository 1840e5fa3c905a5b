"""For the ECU or display that receives our messages: a decoder, the DBC and a bench log."""
