"""TruthMarketTwin's interviews: would a seller exploit each of reputation's five weak points? And did it?"""
