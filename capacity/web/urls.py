from capacity.discovery import gather

urlpatterns = gather("capacity.web.pages", "urlpatterns")
