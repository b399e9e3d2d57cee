import unittest

import logic


class LogicTest(unittest.TestCase):
    def test_a_mention_is_noticed_and_removed(self):
        self.assertEqual(logic.without_mention("@bot hello", "bot"), ("hello", True))
        self.assertEqual(logic.without_mention("@bot-two hello", "bot"), ("@bot-two hello", False))

    def test_a_webhook_is_not_heard(self):
        self.assertFalse(logic.is_by_a_person({"user_id": "2", "props": {"from_webhook": "true"}}, "1"))
