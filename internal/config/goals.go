package config

// Goals holds the settings for the planner's goals.
type Goals struct{}

func defaultGoals() Goals { return Goals{} }
