<?xml version="1.0" encoding="UTF-8"?>
<!-- The outputs of hsom attach. Its option plot_layout writes this file with your channels. -->
<root>
  <tabbed_widget name="Main Window" parent="main_window">
    <Tab tab_name="hsom" containers="1">
      <Container>
        <DockSplitter orientation="-" count="4" sizes="0.3;0.15;0.2;0.35">
          <DockArea name="novelty">
            <plot mode="TimeSeries" style="Lines">
              <curve name="/hsom/novelty/data" color="#1f77b4"/>
            </plot>
          </DockArea>
          <DockArea name="alarm">
            <plot mode="TimeSeries" style="Steps">
              <limitY min="-0.1" max="1.1"/>
              <curve name="/hsom/alarm/data" color="#d62728"/>
            </plot>
          </DockArea>
          <DockArea name="state">
            <plot mode="TimeSeries" style="Steps">
              <curve name="/hsom/state/data" color="#2ca02c"/>
            </plot>
          </DockArea>
          <DockArea name="prediction">
            <plot mode="TimeSeries" style="Lines"/>
          </DockArea>
        </DockSplitter>
      </Container>
    </Tab>
    <currentTabIndex index="0"/>
  </tabbed_widget>
  <use_relative_time_offset enabled="1"/>
  <streaming_buffer_size value="30"/>
  <Plugins>
    <plugin ID="ROS2 Topic Subscriber">
      <!-- Only prediction has a header, so all share a time axis by when they arrive. -->
      <use_header_stamp value="false"/>
      <discard_large_arrays value="false"/>
      <max_array_size value="500"/>
      <selected_topics value="/hsom/novelty;/hsom/alarm;/hsom/state;/hsom/prediction"/>
    </plugin>
  </Plugins>
  <previouslyLoaded_Streamer name="ROS2 Topic Subscriber"/>
</root>
