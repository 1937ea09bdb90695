"""TruthMarketTwin's interviews: would a seller exploit each of reputation's five weak points? And did it?"""

from marketplace.services.parts.interviews.source import Interviews, InterviewSettings

__all__ = ["InterviewSettings", "Interviews"]
