package state

func ownerOf(string) (user int, known bool) { return 0, false }
